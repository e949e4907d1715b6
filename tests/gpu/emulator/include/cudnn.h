#pragma once

#include <cuda_runtime.h>

#define CUDNN_MAJOR 0

enum cudnnStatus_t : int { CUDNN_STATUS_SUCCESS = 0, CUDNN_STATUS_BAD_PARAM = 2000 };
enum cudnnTensorFormat_t { CUDNN_TENSOR_NCHW };
enum cudnnDataType_t { CUDNN_DATA_FLOAT };
enum cudnnSoftmaxAlgorithm_t { CUDNN_SOFTMAX_ACCURATE };
enum cudnnSoftmaxMode_t { CUDNN_SOFTMAX_MODE_INSTANCE };
enum cudnnBatchNormMode_t { CUDNN_BATCHNORM_PER_ACTIVATION };
using cudnnHandle_t = struct cudnnContext*;
using cudnnTensorDescriptor_t = struct cudnnTensorStruct*;

extern "C" {
size_t cudnnGetVersion();
cudnnStatus_t cudnnCreate(cudnnHandle_t* handle);
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle);
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream);
cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* shape);
cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t shape);
cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t shape, cudnnTensorFormat_t format,
                                         cudnnDataType_t type, int n, int c, int h, int w);
cudnnStatus_t cudnnSoftmaxForward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm, cudnnSoftmaxMode_t mode,
                                  const void* alpha, cudnnTensorDescriptor_t x_shape, const void* x, const void* beta,
                                  cudnnTensorDescriptor_t y_shape, void* y);
cudnnStatus_t cudnnSoftmaxBackward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm, cudnnSoftmaxMode_t mode,
                                   const void* alpha, cudnnTensorDescriptor_t y_shape, const void* y,
                                   cudnnTensorDescriptor_t dy_shape, const void* dy, const void* beta,
                                   cudnnTensorDescriptor_t dx_shape, void* dx);
cudnnStatus_t cudnnBatchNormalizationForwardInference(cudnnHandle_t handle, cudnnBatchNormMode_t mode,
                                                      const void* alpha, const void* beta,
                                                      cudnnTensorDescriptor_t x_shape, const void* x,
                                                      cudnnTensorDescriptor_t y_shape, void* y,
                                                      cudnnTensorDescriptor_t row_shape, const void* gain,
                                                      const void* shift, const void* mean, const void* variance,
                                                      double epsilon);
cudnnStatus_t cudnnBatchNormalizationBackward(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha, const void* beta, const void* row_alpha,
    const void* row_beta, cudnnTensorDescriptor_t x_shape, const void* x, cudnnTensorDescriptor_t dy_shape,
    const void* dy, cudnnTensorDescriptor_t dx_shape, void* dx, cudnnTensorDescriptor_t row_shape, const void* gain,
    void* d_gain, void* d_shift, double epsilon, const void* saved_mean, const void* saved_inverse_deviation);
}
